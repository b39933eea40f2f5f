"""The body model: its mesh, skeleton, poses and accessories."""
