"""The time step and the wall that all of the synthesiser shares. Both are TADA's."""

STEP_RATE = 200  # fast gestures come out differently with another step
WALL_RADIUS_MM = 40.0
BODY_RADIUS_MM = 20.0
