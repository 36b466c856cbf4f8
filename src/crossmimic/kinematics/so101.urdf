<?xml version="1.0"?>
<!-- The joints' places, axes and ranges are those that The Robot Studio publishes for the SO-101.
     The base is on the first joint's axis, and `pinch` lies between the open jaws. -->
<robot name="so101">
  <link name="base"/><link name="shoulder"/><link name="upper_arm"/><link name="forearm"/>
  <link name="wrist"/><link name="gripper"/><link name="pinch"/>
  <joint name="shoulder_pan" type="revolute">
    <parent link="base"/><child link="shoulder"/>
    <origin xyz="0 0 0.0624"/><axis xyz="0 0 -1"/><limit lower="-1.9199" upper="1.9199"/>
  </joint>
  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder"/><child link="upper_arm"/>
    <origin xyz="0.0304 0 0.0542"/><axis xyz="0 1 0"/><limit lower="-1.7453" upper="1.7453"/>
  </joint>
  <joint name="elbow_flex" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/>
    <origin xyz="0.028 0 0.1126"/><axis xyz="0 1 0"/><limit lower="-1.69" upper="1.69"/>
  </joint>
  <joint name="wrist_flex" type="revolute">
    <parent link="forearm"/><child link="wrist"/>
    <origin xyz="0.1349 0 0.0052"/><axis xyz="0 1 0"/><limit lower="-1.6581" upper="1.6581"/>
  </joint>
  <joint name="wrist_roll" type="revolute">
    <parent link="wrist"/><child link="gripper"/>
    <origin xyz="0.0611 0 0"/><axis xyz="-1 0 0"/><limit lower="-2.7438" upper="2.8412"/>
  </joint>
  <joint name="pinch" type="fixed">
    <parent link="gripper"/><child link="pinch"/><origin xyz="0.0909 0 0.01"/>
  </joint>
</robot>
