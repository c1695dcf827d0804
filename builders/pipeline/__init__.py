"""The study folder and the stages that all datasets share."""
