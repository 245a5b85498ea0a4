//! What the user gets under each fault of a source, with the real binary against a real API server.

mod credentials;
mod exits;
mod fixture;
mod freshness;
mod in_cluster;
mod kinds;
mod kubeconfigs;
mod kubectl;
mod oidc;
mod outages;
mod partial;
mod permissions;
mod responses;
#[path = "../support/mod.rs"]
mod support;
mod throttling;

fn main() -> std::process::ExitCode {
    let in_a_pod = support::tests![in_cluster::a_service_account_is_used_and_its_token_is_read_again];
    let others = support::tests![
        oidc::kubectl_stays_logged_in,
        kubectl::whatever_kubectl_accepts_works,
        kubectl::a_plain_address_needs_no_scheme_and_no_user,
        kubectl::a_kubeconfig_may_be_a_pipe,
        kubectl::a_bad_context_fails_alone_and_shows_no_credential,
        kubectl::proxies_with_tls_and_passwords_work_from_the_file_and_the_environment,
        freshness::a_frozen_etcd_is_stale_passes_no_gate_and_recovers,
        freshness::rows_appear_before_the_storage_probe_and_done_only_after_it,
        freshness::a_quiet_server_stays_live,
        freshness::a_group_with_its_own_frozen_storage_fails_alone,
        throttling::one_429_is_waited_out_on_every_read,
        throttling::one_429_is_waited_out_on_every_step_of_a_write,
        throttling::one_429_on_a_watch_leaves_no_gap,
        throttling::the_wait_is_bounded_and_nothing_is_written,
        partial::a_namespace_that_does_not_exist_is_named,
        partial::a_fresh_read_leaves_out_no_kind_page_or_group,
        partial::the_watches_leave_out_no_kind_page_or_group,
        partial::a_fresh_read_does_not_fall_back_where_the_watch_saw_all_namespaces,
        partial::a_discovery_that_keeps_failing_is_stale,
        outages::a_killed_server_is_stale_and_takes_no_write_until_it_is_back,
        outages::a_cluster_rebuilt_at_the_same_address_is_listed_afresh,
        outages::a_cut_connection_is_stale_and_then_catches_up,
        outages::a_black_hole_is_stale_and_then_catches_up,
        outages::waking_from_sleep_marks_the_gap,
        outages::a_context_that_hangs_delays_no_other,
        outages::a_server_that_is_down_at_the_start_is_waited_for,
        outages::the_gate_survives_a_lost_connection,
        responses::a_410_as_the_status_leads_to_a_new_list,
        responses::a_410_as_an_event_leads_to_a_new_list,
        responses::an_expired_continue_token_leaves_nothing_of_the_first_page_behind,
        responses::a_cache_that_lags_does_not_turn_the_clock_back,
        responses::a_steady_503_for_one_kind_is_named_and_the_others_carry_on,
        responses::a_steady_503_for_everything_is_stale,
        responses::a_failing_optional_kind_leaves_the_source_complete,
        responses::a_slow_first_list_is_waited_for_and_a_hung_optional_kind_is_not,
        responses::a_compressed_list_is_read,
        responses::an_incomplete_list_never_reads_as_an_empty_one,
        responses::a_server_without_aggregated_discovery_is_asked_group_by_group,
        responses::a_broken_aggregated_api_is_named_and_not_taken_for_absent,
        permissions::rights_in_one_namespace_are_enough,
        permissions::a_kind_that_may_be_listed_but_not_watched_is_polled,
        permissions::without_machines_no_cluster_reads_as_done,
        permissions::revoked_rights_are_named_and_the_rows_no_longer_read_as_done,
        permissions::restored_rights_bring_a_polled_kind_up_to_date_too,
        permissions::the_rbac_that_doctor_prints_fixes_what_it_found,
        permissions::doctor_reports_each_context_by_itself,
        credentials::a_plugin_runs_once_and_is_told_about_its_cluster,
        credentials::a_token_is_renewed_before_it_expires,
        credentials::a_client_certificate_is_renewed_before_it_expires,
        credentials::a_refused_token_is_replaced_from_the_plugin_or_the_kubeconfig,
        credentials::a_plugin_that_prompts_gets_the_terminal_only_by_key,
        credentials::a_plugin_that_hangs_is_given_up_on_and_ends_with_the_program,
        credentials::a_trace_log_shows_requests_and_relists_but_no_secret,
        credentials::a_planted_token_is_on_no_screen_and_in_no_file,
        kinds::a_crd_is_followed_as_it_comes_changes_its_version_and_goes,
        kinds::a_control_plane_of_any_kind_is_read_once_a_cluster_refers_to_it,
        kinds::an_object_that_cannot_be_decoded_is_named_and_its_cluster_is_not_done,
        kinds::a_huge_or_deeply_nested_object_is_read_like_any_other,
        kinds::machine_configs_are_asked_for_without_their_bodies,
        kubeconfigs::with_no_kubeconfig_it_says_where_it_looked,
        kubeconfigs::listed_files_merge_and_the_first_definition_wins,
        kubeconfigs::the_files_proxy_is_used_and_the_environments_is_not_for_this_machine,
        kubeconfigs::the_certificate_is_checked_against_the_tls_server_name,
        kubeconfigs::requests_run_as_the_impersonated_user,
        kubeconfigs::two_contexts_to_one_cluster_count_it_once,
        kubeconfigs::two_hundred_contexts_come_up_under_a_soft_limit_of_1024_files,
        exits::a_closed_stdout_is_a_quiet_exit,
        exits::sigterm_restores_the_terminal_and_flushes_the_history,
        exits::a_terminal_that_hangs_up_flushes_the_history,
    ];
    support::run_groups(&[(&others, || None), (&in_a_pod, in_cluster::missing_prerequisite)])
}
