<mujoco model="manipulator">
  <compiler angle="radian"/>
  <option timestep="0.0125" integrator="implicitfast"/>
  <default>
    <joint axis="0 -1 0" armature="0.05"/>
    <geom contype="0" conaffinity="0" rgba="0.25 0.42 0.7 1" solref="0.025 1"/>
    <position timeconst="0.03"/>
    <default class="finger">
      <joint type="slide" armature="0.2"/>
      <geom type="capsule" fromto="0 0 -0.02 0 0 -0.1" size="0.008" mass="0.05" contype="1"
            condim="4" friction="1.5 0.02 0" rgba="0.2 0.22 0.28 1"/>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="2 2 0.1" conaffinity="3"/>
    <geom name="post" type="capsule" fromto="0 0.05 0 0 0.05 0.5" size="0.035" rgba="0.5 0.52 0.56 1"/>
    <body name="upper" pos="0 0 0.5" gravcomp="1">
      <joint name="shoulder"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.38" size="0.024" mass="0.8"/>
      <body name="lower" pos="0 0 -0.38" gravcomp="1">
        <joint name="elbow"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.38" size="0.019" mass="0.5" rgba="0.35 0.55 0.82 1"/>
        <body name="palm" pos="0 0 -0.38" gravcomp="1">
          <joint name="wrist"/>
          <geom type="box" pos="0 0 -0.015" size="0.075 0.02 0.01" mass="0.2" rgba="0.2 0.22 0.28 1"/>
          <site name="grasp" pos="0 0 -0.08"/>
          <body name="near" pos="-0.065 0 0">
            <joint name="near" class="finger" axis="1 0 0"/>
            <geom class="finger"/>
          </body>
          <body name="far" pos="0.065 0 0">
            <joint name="far" class="finger" axis="-1 0 0"/>
            <geom class="finger"/>
          </body>
        </body>
      </body>
    </body>
    <body name="block">
      <freejoint/>
      <geom type="box" size="0.025 0.04 0.035" mass="0.15" contype="2" conaffinity="1" rgba="0.87 0.47 0.24 1"/>
      <site name="block"/>
    </body>
  </worldbody>
  <actuator>
    <position joint="shoulder" kp="600" kv="28"/>
    <position joint="elbow" kp="400" kv="14"/>
    <position joint="wrist" kp="150" kv="5"/>
    <position joint="near" kp="500" kv="20"/>
    <position joint="far" kp="500" kv="20"/>
  </actuator>
</mujoco>
