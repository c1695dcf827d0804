"""Source annotations, and fitting their pictures to the screen."""
