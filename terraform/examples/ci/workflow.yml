# `drift` finds what changed in the cloud. The plan finds code that was never applied. Each exits 2 on a finding.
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
      - run: terraform init -input=false
      - run: tfwarden drift "s3://${{ vars.STATE_BUCKET }}/production"
      - if: ${{ !cancelled() }}
        run: terraform plan -input=false -lock=false -detailed-exitcode
