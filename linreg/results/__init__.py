"""What a fit returns: labels and documentation over the layers below."""
