"""The check that every component gets."""

from mvplatform.testing.subject import Subject, require


def documents_itself(subject: Subject) -> None:
    component = subject.component
    require(component.__doc__, "it has no docstring, which `mvp list` shows")
    silent = [
        key for key, field in component.Settings.model_fields.items() if not field.description
    ]
    require(not silent, f"the settings {silent} have no description")
    require(component.Settings.model_config.get("extra") == "forbid", "it accepts unknown settings")
