# Laid over compose.yaml, to serve a folder of repositories under /hub. See docs/hub.md.
services:
  tensorwell:
    environment:
      TENSORWELL_REPOS: /repos
      TENSORWELL_REPOS_KEEP_NAMES: ${TENSORWELL_REPOS_KEEP_NAMES:-}
    volumes:
      - type: bind
        source: ${TENSORWELL_REPOS:?set it to the absolute path of a folder that holds owner/name}
        target: /repos
        read_only: true
        bind:
          # A mistyped path then fails, and does not become an empty folder.
          create_host_path: false
