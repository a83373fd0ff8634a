# Run by `make release`; see docs/installing.md.
version: 2
project_name: belay
dist: bin/release

before:
  hooks:
    - scripts/notices bin/NOTICES.txt

builds:
  - main: ./cmd/belay
    # scripts/check-release has its own list, so that a platform dropped here fails the release.
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/belay/belay/internal/platform/version.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - name_template: "belay_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files:
      - LICENSE
      - README.md
      - docs
      - deploy/belay.service
      - deploy/harbor/belay_harbor.py
      - {src: bin/NOTICES.txt, strip_parent: true}

checksum:
  name_template: checksums.txt

snapshot:
  # The Makefile names the commit, since .IsGitDirty is never set in a repository with no tag.
  version_template: '{{ incpatch .Version }}-snapshot.g{{ envOrDefault "BELAY_COMMIT" .ShortCommit }}'

changelog:
  disable: true

# Nothing is uploaded, so nothing can be before scripts/check-release has passed.
release:
  disable: true
