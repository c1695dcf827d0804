"""The paper's evaluation: how much gaze helps a vision-language model to answer."""
