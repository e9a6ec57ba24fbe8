"""This package draws pictures with ModernGL.

`playback` interpolates the pictures that arrive. A `SceneBuilder` turns each into a `Scene`, with
no GL calls, and a `Renderer` draws that scene as a `Camera` sees it. Imports go down this list:

- `capture` makes screenshots and videos with no display.
- `renderer` runs the passes of a frame, and `builder` makes scenes.
- `effects` has lights, flares and particles; `overlay` has labels and the selection's highlight;
  `animation` poses models.
- `gl` holds the GPU's resources, and compiles the files in `shaders`.
- `scene` has the data of a frame, and the queries on it, such as culling and picking.
"""
