"""Person tracking: 17 keypoints in 3D from depth alone."""
