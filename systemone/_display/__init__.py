"""A response as HTML and inline SVG, for notebooks.

Text takes the page's own colour and fills are translucent, so it reads on light and dark themes alike.
"""
