"""The figures of the List-CVAE paper, drawn from results."""
