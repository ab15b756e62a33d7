"""MiniWoB++ (Liu et al., 2018; MIT licence), from the pages in the `miniwob` wheel."""
