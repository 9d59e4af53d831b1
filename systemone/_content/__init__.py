"""What a state is made of: JSON data, images and files."""
