"""What a session's video shows: people, segmentation, depth, annotations, and a blurred copy to share."""
