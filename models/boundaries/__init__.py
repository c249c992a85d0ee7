"""The U-Net that proposes walls, and its training for any site."""
