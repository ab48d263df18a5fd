"""Agents that generate whole slates."""
