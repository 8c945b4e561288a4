//! Scripts of events, and the actions that they cause.
