"""A file for each way in which best of N can rank its samples."""
