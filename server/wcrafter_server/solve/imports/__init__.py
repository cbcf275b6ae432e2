"""Shots from other tools' reconstructions."""
