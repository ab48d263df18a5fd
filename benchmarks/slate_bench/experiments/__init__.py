"""The figures of the papers that the agents come from, drawn from results."""
