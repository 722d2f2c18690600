//! Encoders and codecs.
