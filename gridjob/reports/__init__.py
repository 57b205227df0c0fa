"""What people read: HTML, plots and exports."""
