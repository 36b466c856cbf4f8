"""What Drawer and Laundry share: arms or hands, seen from a head, and how each is logged."""
