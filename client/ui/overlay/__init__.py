"""This package draws the 2D overlay with Dear ImGui: input routing, theme, widgets and HUD."""
