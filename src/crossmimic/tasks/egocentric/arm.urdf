<?xml version="1.0"?>
<robot name="drawer">
  <link name="base"/>
  <link name="turret"/>
  <link name="upper_arm"/>
  <link name="forearm"/>
  <link name="wrist"/>
  <link name="knuckle"/>
  <link name="palm"/>
  <link name="tip"/>
  <joint name="waist" type="revolute">
    <parent link="base"/> <child link="turret"/> <origin xyz="0 0 0"/> <axis xyz="0 0 1"/>
    <limit lower="-1" upper="1.8" effort="100" velocity="3"/>
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="turret"/> <child link="upper_arm"/> <origin xyz="0 0 0"/> <axis xyz="0 1 0"/>
    <limit lower="-0.5" upper="2.8" effort="100" velocity="3"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/> <child link="forearm"/> <origin xyz="0.39 0 0"/> <axis xyz="0 1 0"/>
    <limit lower="-2.8" upper="-0.1" effort="100" velocity="3"/>
  </joint>
  <joint name="wrist_pitch" type="revolute">
    <parent link="forearm"/> <child link="wrist"/> <origin xyz="0.39 0 0"/> <axis xyz="0 1 0"/>
    <limit lower="-1" upper="2.6" effort="100" velocity="3"/>
  </joint>
  <joint name="wrist_yaw" type="revolute">
    <parent link="wrist"/> <child link="knuckle"/> <origin xyz="0 0 0"/> <axis xyz="0 0 1"/>
    <limit lower="-1.4" upper="1.4" effort="100" velocity="3"/>
  </joint>
  <joint name="wrist_roll" type="revolute">
    <parent link="knuckle"/> <child link="palm"/> <origin xyz="0 0 0"/> <axis xyz="1 0 0"/>
    <limit lower="-2" upper="2" effort="100" velocity="3"/>
  </joint>
  <joint name="reach" type="fixed">
    <parent link="palm"/> <child link="tip"/> <origin xyz="0.13 0 0"/>
  </joint>
</robot>
