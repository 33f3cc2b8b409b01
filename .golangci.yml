version: "2"
run:
  build-tags: [browser, netns, clients, torture]
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, unconvert]
  exclusions:
    generated: strict
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
