"""Photo datasets and augmentation."""
