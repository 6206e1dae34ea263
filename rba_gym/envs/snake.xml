<mujoco model="snake">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast" cone="elliptic" impratio="30" tolerance="1e-5"/>
  <default>
    <joint axis="0 0 1" armature="0.005"/>
    <geom contype="0" conaffinity="0" solref="0.04 1"/>
    <position kp="30" kv="1" timeconst="0.04"/>
    <default class="link">
      <geom type="capsule" fromto="0 0 0 -0.08 0 0" size="0.014" mass="0.1"/>
    </default>
    <default class="belly">
      <geom type="sphere" pos="-0.04 0 0" size="0.015" mass="0" contype="1" friction="0.1" rgba="0 0 0 0"/>
    </default>
    <default class="pad">
      <joint type="slide" axis="0 0 -1" armature="0.3"/>
      <geom type="sphere" size="0.014" mass="0.02" contype="1" condim="4" friction="3 0.5" rgba="0.87 0.47 0.24 1"/>
      <position kp="900" kv="30" timeconst="0.01"/>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="5 5 0.1" conaffinity="1" friction="0.01"/>
    <body name="link0" pos="0 0 0.015">
      <joint name="x" type="slide" axis="1 0 0" armature="0"/>
      <joint name="y" type="slide" axis="0 1 0" armature="0"/>
      <joint name="z" type="slide" axis="0 0 1" armature="0"/>
      <joint name="yaw" armature="0"/>
      <site name="nose"/>
      <geom class="link" rgba="0.2 0.5 0.35 1"/>
      <geom class="belly"/>
      <site pos="-0.08 0 0"/>
      <body name="head_pad" pos="-0.04 0 0">
        <joint name="head_pad" class="pad"/>
        <geom class="pad"/>
      </body>
      <body name="link1" pos="-0.08 0 0">
        <joint name="bend1"/>
        <geom class="link" rgba="0.32 0.62 0.42 1"/>
        <geom class="belly"/>
        <site pos="-0.08 0 0"/>
        <body name="link2" pos="-0.08 0 0">
          <joint name="bend2"/>
          <geom class="link" rgba="0.2 0.5 0.35 1"/>
          <geom class="belly"/>
          <site pos="-0.08 0 0"/>
          <body name="link3" pos="-0.08 0 0">
            <joint name="bend3"/>
            <geom class="link" rgba="0.32 0.62 0.42 1"/>
            <geom class="belly"/>
            <site pos="-0.08 0 0"/>
            <body name="link4" pos="-0.08 0 0">
              <joint name="bend4"/>
              <geom class="link" rgba="0.2 0.5 0.35 1"/>
              <geom class="belly"/>
              <site pos="-0.08 0 0"/>
              <body name="link5" pos="-0.08 0 0">
                <joint name="bend5"/>
                <geom class="link" rgba="0.32 0.62 0.42 1"/>
                <geom class="belly"/>
                <site pos="-0.08 0 0"/>
                <body name="link6" pos="-0.08 0 0">
                  <joint name="bend6"/>
                  <geom class="link" rgba="0.2 0.5 0.35 1"/>
                  <geom class="belly"/>
                  <site pos="-0.08 0 0"/>
                  <body name="link7" pos="-0.08 0 0">
                    <joint name="bend7"/>
                    <geom class="link" rgba="0.32 0.62 0.42 1"/>
                    <geom class="belly"/>
                    <site pos="-0.08 0 0"/>
                    <body name="tail_pad" pos="-0.04 0 0">
                      <joint name="tail_pad" class="pad"/>
                      <geom class="pad"/>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="head_pad" class="pad"/>
    <position joint="bend1"/>
    <position joint="bend2"/>
    <position joint="bend3"/>
    <position joint="bend4"/>
    <position joint="bend5"/>
    <position joint="bend6"/>
    <position joint="bend7"/>
    <position joint="tail_pad" class="pad"/>
  </actuator>
</mujoco>
