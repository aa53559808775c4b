from tflm_lint.rules.rule import Facts, NotApplicable, Problem, Site, Verdicts, rule


@rule("note")
def waiver_unused(facts: Facts) -> Verdicts:
    """A waiver matches no finding.

    ## What it does

    Reports each `[[waiver]]` whose `rule` and `subject` match nothing in this run.

    ## Why it matters

    A waiver that outlives its finding hides the next one.

    ## What a pass rests on

    Every waiver matched a finding of this run.

    ## Example

    Once `g_model` is `const`, delete this from `tflm-lint.toml`:

    ```toml
    [[waiver]]
    rule = "model-in-ram"
    subject = "g_model"
    reason = "Copied to DTCM on purpose, for speed."
    ```
    """
    if not facts.config.waivers:
        yield NotApplicable("the configuration has no waivers")
    for waiver in facts.unused_waivers:
        about = f" on {waiver.subject}" if waiver.subject else ""
        yield Problem(
            f"the waiver of {waiver.rule}{about} matches no finding",
            help="delete this `[[waiver]]`, or correct its subject",
            subject=waiver.subject or waiver.rule,
            site=Site(location=waiver.location),
        )
