"""Furui's host: everything except the plugins."""
