"""From frames to fixes: pooling, alignment and the tracker."""
