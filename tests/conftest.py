import os

from hypothesis import HealthCheck, settings

# No framework may report home or look for updates, here or in a subprocess.
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    FASTMCP_CHECK_FOR_UPDATES="off",
    OTEL_SDK_DISABLED="true",
    AWS_EC2_METADATA_DISABLED="true",
    DO_NOT_TRACK="1",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
