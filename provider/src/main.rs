//! `terraform-provider-scwjobs`.

// One thread is plenty for work that waits on the network, and it starts fastest.
#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    scwjobs::main().await
}
