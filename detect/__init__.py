"""Recognition: frames or photos in, detections and events out. No sockets or clocks."""
