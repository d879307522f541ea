"""The web app: parse a request, call the workspace, show the result."""
