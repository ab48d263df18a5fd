"""From results to a leaderboard, in each of its formats."""
