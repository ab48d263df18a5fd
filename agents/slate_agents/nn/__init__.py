"""The parts that the neural agents share."""
