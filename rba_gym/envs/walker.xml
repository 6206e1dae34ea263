<mujoco model="walker">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast"/>
  <default>
    <joint axis="0 -1 0" armature="0.1"/>
    <geom type="capsule" contype="0" conaffinity="0"/>
    <position kp="4000" kv="150" timeconst="0.04"/>
    <default class="foot">
      <geom fromto="-0.14 0 -0.03 0.2 0 -0.03" size="0.03" mass="0.6" contype="1" friction="1.2"/>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="5 1 0.1" conaffinity="1"/>
    <body name="torso">
      <joint name="x" type="slide" axis="1 0 0" armature="0"/>
      <joint name="z" type="slide" axis="0 0 1" armature="0"/>
      <joint name="pitch" armature="0"/>
      <geom fromto="0 0 0.05 0 0 0.4" size="0.09" mass="16" rgba="0.25 0.42 0.7 1"/>
      <geom type="sphere" pos="0 0 0.6" size="0.09" mass="2" rgba="0.25 0.42 0.7 1"/>
      <body name="stance_thigh" pos="0 0.08 0">
        <joint name="stance_hip"/>
        <geom fromto="0 0 0 0 0 -0.45" size="0.055" mass="2.5" rgba="0.5 0.58 0.72 1"/>
        <body name="stance_shin" pos="0 0 -0.45">
          <joint name="stance_knee"/>
          <geom fromto="0 0 0 0 0 -0.45" size="0.04" mass="1.2" rgba="0.5 0.58 0.72 1"/>
          <body name="stance_foot" pos="0 0 -0.45">
            <joint name="stance_ankle"/>
            <geom class="foot" rgba="0.5 0.58 0.72 1"/>
            <site name="stance_sole" pos="0 0 -0.06"/>
          </body>
        </body>
      </body>
      <body name="swing_thigh" pos="0 -0.08 0">
        <joint name="swing_hip"/>
        <geom fromto="0 0 0 0 0 -0.45" size="0.055" mass="2.5" rgba="0.87 0.47 0.24 1"/>
        <body name="swing_shin" pos="0 0 -0.45">
          <joint name="swing_knee"/>
          <geom fromto="0 0 0 0 0 -0.45" size="0.04" mass="1.2" rgba="0.87 0.47 0.24 1"/>
          <body name="swing_foot" pos="0 0 -0.45">
            <joint name="swing_ankle"/>
            <geom class="foot" rgba="0.87 0.47 0.24 1"/>
            <site name="swing_sole" pos="0 0 -0.06"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="stance_hip"/>
    <position joint="stance_knee"/>
    <position joint="stance_ankle"/>
    <position joint="swing_hip"/>
    <position joint="swing_knee"/>
    <position joint="swing_ankle"/>
  </actuator>
</mujoco>
