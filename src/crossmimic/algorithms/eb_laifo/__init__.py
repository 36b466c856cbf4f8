"""EB-LAIfO: imitation from videos in another look, by way of events.

Read `learner` beside the paper. It draws from `buffers`, and its reward is in `reward`.
`privileged` and `auxiliary` hold our additions, among which `assembly` chooses.
"""
