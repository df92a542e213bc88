"""The page that draws recordings from data in the browser, as one offline file or from a server."""
