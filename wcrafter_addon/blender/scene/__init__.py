"""Reading and building the scene: its shot, its weather and its takes."""
