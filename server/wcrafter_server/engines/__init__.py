"""Engines turn footage, a shot and its passes into weathered frames."""
