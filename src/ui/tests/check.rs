//! Tests the readiness checks on the screen.

use std::sync::Arc;

use super::Screen;
use crate::model::{Cluster, Level, Readiness, Reason, UNHEALTHY};
use crate::ui::{Job, JobId, Msg};

fn latest_job(screen: &Screen) -> (JobId, Vec<Arc<Cluster>>) {
    let Some(Job::Check { job_id, clusters, .. }) = screen.jobs().last() else { panic!("no check was started") };
    (*job_id, clusters.clone())
}

#[test]
fn findings_show_as_they_arrive_with_the_worst_cluster_first() {
    let mut screen = Screen::new(80, 24);
    let (earlier, selected) = latest_job(screen.press("C esc"));
    assert_eq!(selected.len(), 1);
    assert_eq!(latest_job(screen.press("A esc")).1.len(), screen.app.latest.clusters().len());
    let (job_id, marked) = latest_job(screen.press("g space j space C"));
    assert_eq!(marked.len(), 2);
    let result = |index: usize, findings| vec![Readiness::new(marked[index].id.clone(), None, findings, Vec::new())];

    screen.send(Msg::Checked(earlier, result(0, Vec::new()))).shows(&["Checking 2 clusters"]);
    screen.send(Msg::Checked(job_id, result(0, Vec::new()))).shows(&["1 ready; 1 to go"]);
    screen.press("?").shows(&["Keys"]).press("esc");
    let blocker = Reason { level: Level::Blocker, ..UNHEALTHY.because("etcd is down") };
    screen.send(Msg::Checked(job_id, result(1, vec![blocker]))).shows(&["2 clusters: 1 not ready, 1 ready"]);
    screen.shows(&["blocker: ", "tcd is down"]).shows(&["fix: Restore"]).lacks("fetching");
    assert!(screen.app.pager.as_ref().unwrap().lines[0].starts_with("not ready"));
}
