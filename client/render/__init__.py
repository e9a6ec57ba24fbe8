"""This package draws pictures with ModernGL, by instancing: one call for all copies of a mesh.

`playback` interpolates the pictures that arrive. A `SceneBuilder` turns each into a `Scene`, with
no GL calls, and a `Renderer` draws that scene as a `Camera` sees it. Imports go down this list:

- `capture` makes screenshots and videos with no display.
- `renderer` runs the passes of a frame, and `builder` makes scenes.
- `effects` has lights, flares and particles; `overlay` has labels and the selection's highlight;
  `animation` poses models.
- `gl` holds the GPU's resources, and compiles the files in `shaders`.
- `scene` has the data of a frame, and the queries on it, such as culling and picking.

Throughout, a "row" is a body's index in the picture's arrays, and a "serial" is the number that
tells a body from the others that have had its row. The "scenery" is a model whose own sun, fog,
viewpoints and navigation settings apply to the world.
"""
