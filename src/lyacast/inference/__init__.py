"""What absorbed the light: DLAs, damping wings and the neutral fraction."""
