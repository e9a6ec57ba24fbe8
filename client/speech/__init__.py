"""This package does text-to-speech, speech recognition and captions.

The models run on the user's machine, each in a worker process.
"""
