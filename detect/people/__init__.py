"""Assignment of detections to tracked people, and the choice of whose detections count."""
