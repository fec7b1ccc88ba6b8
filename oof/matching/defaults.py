"""What a recipe needs to know without importing OpenCV."""

SIZE = 1600  # the longest side that is worked on
KEYPOINTS = 6000  # the most that are kept of an image
