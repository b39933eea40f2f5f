"""ROS 1 and ROS 2 bags, including depthsign's own MCAP recordings."""
