"""Image files to pixels inside a TensorFlow graph, as `load_image` reads them."""
