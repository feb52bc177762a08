pub fn run(_: &crate::Bench) -> crate::support::Result<()> {
    Ok(())
}
