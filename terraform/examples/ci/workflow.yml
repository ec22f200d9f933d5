# Checks every environment for changes in the cloud, and for code that was never applied. It exits 2 on a finding.
name: nightly
on:
  schedule:
    - cron: "17 3 * * *"
permissions:
  contents: read
  id-token: write
jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.NIGHTLY_ROLE_ARN }}
          aws-region: us-east-1
      - name: Install tfwarden
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ vars.TFWARDEN_REPOSITORY }}
          RELEASE: ${{ vars.TFWARDEN_RELEASE }}
        run: |
          gh release download "$RELEASE" --pattern tfwarden-linux-x86_64.tar.gz --pattern SHA256SUMS
          sha256sum --check --ignore-missing SHA256SUMS
          sudo tar -xzf tfwarden-linux-x86_64.tar.gz -C /usr/local/bin
      - name: Fetch the modules that come from elsewhere
        run: |
          tfwarden roots --format json | jq -r '.roots[] | select(.terragrunt | not) | .directory' |
            while read -r directory; do terraform -chdir="$directory" get; done
      - run: tfwarden drift --code .
