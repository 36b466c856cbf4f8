"""The benchmarks, each with its simulator, looks and expert. No code below names one."""
